"""Longer programs, and ones that use several libraries at once."""

import torch
import torch.nn.functional as F
import torchmetrics
import transformers as hf
from safetensors.torch import load_file, save_file
from torch import nn
from torch.utils.data import DataLoader, random_split
from torchvision import datasets, models, ops, utils
from torchvision.transforms import v2

SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 32}


def llama(**settings):
    return hf.LlamaForCausalLM(hf.LlamaConfig(vocab_size=50, **SMALL, **settings))


def job_transfer_learning(folder):
    prepare = v2.Compose([v2.ToImage(), v2.Resize(40), v2.RandomCrop(32), v2.ToDtype(torch.float32, scale=True)])
    train, test = random_split(datasets.FakeData(12, (3, 50, 60), 3, prepare), [8, 4])
    model = models.resnet18().requires_grad_(False).eval()
    model.fc = nn.Linear(512, 3)
    optimizer, score = torch.optim.SGD(model.fc.parameters(), 0.01), torchmetrics.F1Score("multiclass", num_classes=3)
    for images, labels in DataLoader(train, 4, shuffle=True):
        optimizer.zero_grad()
        F.cross_entropy(model(images), labels, label_smoothing=0.1).backward()
        optimizer.step()
    save_file(model.fc.state_dict(), folder / "head.safetensors")
    images, labels = next(iter(DataLoader(test, 4)))
    return score(model(images), labels), load_file(folder / "head.safetensors"), utils.make_grid(images)


def job_saliency_through_transforms(folder):
    model, image = models.squeezenet1_1(num_classes=4).double().eval(), torch.rand(3, 50, 70).double().requires_grad_()
    prepare = v2.Compose([v2.Resize(40), v2.CenterCrop(36), v2.GaussianBlur(3), v2.Normalize([0.5] * 3, [0.2] * 3)])
    model(prepare(image)[None]).max().backward()
    return image.grad


def job_layers_of_torchvision(folder):
    x = torch.randn(2, 4, 8, 8)
    dropped = ops.drop_block2d(x, 0.3, 3), ops.stochastic_depth(x, 0.5, "row")
    return dropped, ops.sigmoid_focal_loss(x, (x > 0).float()), ops.SqueezeExcitation(4, 2)(x)


def job_fine_tuning_with_checkpointing(folder):
    model, words = llama(), torch.randint(55, (2, 6))
    model.gradient_checkpointing_enable()
    model.resize_token_embeddings(55)
    optimizer = torch.optim.SGD(model.parameters(), 0.5)
    schedule, losses = hf.get_scheduler("cosine", optimizer, 1, 4), []
    for _ in range(3):
        losses.append(model(words, labels=words).loss)
        losses[-1].backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step(), schedule.step(), model.zero_grad()
    return losses, model.lm_head.weight, model.get_memory_footprint()


def job_an_old_checkpoint_with_a_static_cache(folder):
    model, words = llama(tie_word_embeddings=True), torch.randint(50, (1, 5))
    model.config.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    model = hf.AutoModelForCausalLM.from_pretrained(folder)
    return model(words).logits, model.generate(words, max_new_tokens=3, cache_implementation="static")


def job_shards_in_bfloat16(folder):
    llama().bfloat16().save_pretrained(folder, max_shard_size="4KB")
    stored, widened = (hf.AutoModelForCausalLM.from_pretrained(folder, dtype=kind) for kind in ("auto", torch.float32))
    return stored.state_dict(), widened(torch.randint(50, (1, 5))).logits, len(list(folder.iterdir()))


def job_decoding_by_hand(folder):
    model, words, cache, written = llama().eval(), torch.randint(50, (2, 4)), None, []
    with torch.inference_mode():
        for _ in range(4):
            output = model(words, past_key_values=cache, use_cache=True)
            words, cache = torch.multinomial(output.logits[:, -1].softmax(-1), 1), output.past_key_values
            written.append(words)
    return written, cache.layers[0].keys


def job_masked_words(folder):
    tokenizer = hf.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    rows = [tokenizer(text) for text in ("one two three four five six", "seven eight nine")]
    batch = hf.DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.5)(rows)
    return batch, hf.BertForMaskedLM(hf.BertConfig(**SMALL))(**batch).loss


def job_clip(folder):
    config = hf.CLIPConfig(text_config={**SMALL, "vocab_size": 50}, vision_config={**SMALL, "image_size": 32})
    return hf.CLIPModel(config)(torch.randint(50, (2, 5)), torch.randn(2, 3, 32, 32), return_loss=True).loss
