"""PyTorch as it was taught in 2017: Variable, .data, typed tensors and old keywords."""

from __future__ import print_function

import torch
import torch.backends.cudnn as cudnn
import torch.nn as nn
import torch.nn.functional as F
import torch.nn.init as init
from torch.autograd import Variable

torch.manual_seed(1)
torch.cuda.manual_seed(1)
cudnn.benchmark = True
dtype = torch.cuda.FloatTensor if torch.cuda.is_available() else torch.FloatTensor
torch.set_default_tensor_type("torch.FloatTensor")
x = Variable(torch.randn(8, 5).type(dtype), requires_grad=False)
y = Variable(torch.Tensor(8, 2).uniform_(-1, 1))
w = Variable(torch.randn(5, 2).type(dtype), requires_grad=True)
for t in range(3):
    loss = (x.mm(w).clamp(min=0) - y).pow(2).sum()
    loss.backward()
    w.data.add_(-0.01, w.grad.data)
    w.data -= 1e-3 * w.grad.data
    w.grad.data.zero_()
    print(t, loss.data, "%.4f" % loss.data.numpy(), isinstance(w.data, torch.FloatTensor), isinstance(w, Variable))


class Net(nn.Module):
    def __init__(self):
        super(Net, self).__init__()
        self.conv1 = nn.Conv2d(1, 4, kernel_size=3)
        self.drop = nn.Dropout2d()
        self.fc = nn.Linear(36, 3)

    def forward(self, x):
        x = F.relu(F.max_pool2d(self.drop(self.conv1(x)), (2, 2)))
        x = F.dropout(F.tanh(x.view(-1, 36)), training=self.training)
        return F.log_softmax(self.fc(x))


def weights_init(m):
    if m.__class__.__name__.find("Conv") != -1:
        m.weight.data.normal_(0.0, 0.2)
        m.bias.data.fill_(0)
    elif type(m) == nn.Linear:
        init.xavier_uniform(m.weight, gain=init.calculate_gain("relu"))
        init.constant(m.bias, 0.1)


net = Net().apply(weights_init)
print(net)


def report(self, grad_input, grad_output):
    print(
        "inside",
        self.__class__.__name__,
        type(grad_input),
        len(grad_input),
        grad_input[1].size(),
        grad_output[0].norm(),
    )


net.conv1.register_backward_hook(report)
net.fc.register_forward_hook(lambda m, i, o: print(type(i), type(i[0]), o.data.norm()))
images, labels = torch.FloatTensor(1), torch.LongTensor(4)
images.resize_(4, 1, 8, 8).normal_(0, 1)
labels.random_(0, 3)
output = net(Variable(images))
loss = F.nll_loss(output, Variable(labels), size_average=False)
net.zero_grad()
loss.backward()
for f in net.parameters():
    f.data.sub_(f.grad.data * 0.01)
pred = output.data.max(1, keepdim=True)[1]
correct = pred.eq(labels.data.view_as(pred)).long().cpu().sum()
print("Loss: {:.4f} Accuracy: {}/{} ({:.0f}%)".format(loss.data, correct, 4, 100.0 * correct / 4))
print(nn.utils.clip_grad_norm(net.parameters(), 0.25), nn.MSELoss(reduce=False)(y, y * 2)[0])
print(torch.FloatTensor(4, 3).zero_().scatter_(1, labels.view(-1, 1), 1), w.data.new(2, 2).zero_())
print(Variable(images, volatile=True).requires_grad, torch.range(1, 4), torch.add(y, 2, y)[0], F.sigmoid(y[0]))
print(y.masked_select(y.ge(0.5)), y.index_select(0, torch.LongTensor([1])), y.clone().resize_as_(w.data).size())
square = torch.zeros(2)
square.addcmul_(0.5, y[0], y[0]).addcdiv_(-0.1, y[1], y[2])
print(square, torch.ByteTensor([1, 0]).any(), torch.typename(square), F.upsample(images, scale_factor=2).size())
