"""transformers: two pretrained models, and small ones of other kinds built from their configs."""

import torch
import transformers as hf
from PIL import Image

MINILM, GPT2 = "sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilgpt2"
TEXTS = ["The gradient flows backwards.", "A café opens at nine, and closes when the coffee runs out."]


def job_embeddings(folder):
    model, tokenizer = hf.AutoModel.from_pretrained(MINILM), hf.AutoTokenizer.from_pretrained(MINILM)
    batch = tokenizer(TEXTS, padding=True, return_tensors="pt").to("cpu")
    output = model(**batch)
    output.pooler_output.square().sum().backward()
    model.save_pretrained(folder)
    again = hf.AutoModel.from_pretrained(folder, attn_implementation="eager")(**batch, output_attentions=True)
    return batch, output, model.encoder.layer[0].output.dense.weight.grad, again, repr(model)


def job_new_head(folder):
    model = hf.AutoModelForSequenceClassification.from_pretrained(MINILM, num_labels=3).train()
    batch = hf.AutoTokenizer.from_pretrained(MINILM)(TEXTS, padding=True, return_tensors="pt")
    output = model(**batch, labels=torch.tensor([0, 2]))
    output.loss.backward()
    return output, model.classifier.weight, model.classifier.weight.grad


def job_generation(folder):
    model = hf.AutoModelForCausalLM.from_pretrained(GPT2)
    tokenizer = hf.AutoTokenizer.from_pretrained(GPT2, padding_side="left", pad_token="<|endoftext|>")
    batch = tokenizer(TEXTS, padding=True, return_tensors="pt")
    ways = (
        {},
        {"do_sample": True, "top_k": 40, "top_p": 0.9, "temperature": 0.8, "repetition_penalty": 1.2},
        {"num_beams": 3, "no_repeat_ngram_size": 2, "num_return_sequences": 2},
    )
    return [tokenizer.batch_decode(model.generate(**batch, max_new_tokens=6, **way)) for way in ways]


def job_language_model_step(folder):
    """The gradient's softmax is in float64: over 50,257 words in float32, PyTorch's own gradient is 7e-5 off."""
    model = hf.AutoModelForCausalLM.from_pretrained(GPT2)
    words = hf.AutoTokenizer.from_pretrained(GPT2)(TEXTS[1], return_tensors="pt").input_ids
    loss = model(words, labels=words).loss
    torch.nn.functional.cross_entropy(model(words).logits[0, :-1].double(), words[0, 1:]).backward()
    model.save_pretrained(folder)
    again = hf.AutoModelForCausalLM.from_pretrained(folder)
    tied = again.lm_head.weight is again.transformer.wte.weight
    return loss, model.transformer.h[0].ln_1.weight.grad, tied, again(words).logits[0, -1]


def job_pipelines(folder):
    written = hf.pipeline("text-generation", GPT2)(TEXTS[0], max_new_tokens=5)
    features = hf.pipeline("feature-extraction", MINILM)(TEXTS[0], return_tensors=True)
    return written, features, hf.pipeline("text-classification", MINILM)(TEXTS, batch_size=2)


SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 32}
DECODER = {**SMALL, "num_key_value_heads": 2, "head_dim": 4, "pad_token_id": 0, "eos_token_id": 2, "bos_token_id": 1}
BART = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
TEXT_MODELS = {
    "bert": (hf.AutoModelForMaskedLM, SMALL),
    "roberta": (hf.AutoModelForMaskedLM, SMALL),
    "distilbert": (hf.AutoModelForMaskedLM, {"dim": 16, "n_layers": 1, "n_heads": 2, "hidden_dim": 8}),
    "llama": (hf.AutoModelForCausalLM, DECODER),
    "qwen3": (hf.AutoModelForCausalLM, DECODER),
    "mistral": (hf.AutoModelForCausalLM, {**DECODER, "sliding_window": 4}),
    "gemma2": (hf.AutoModelForCausalLM, DECODER),
    "mixtral": (hf.AutoModelForCausalLM, DECODER),
    "t5": (hf.AutoModelForSeq2SeqLM, {"d_model": 16, "d_ff": 8, "num_layers": 2, "decoder_start_token_id": 0}),
    "bart": (hf.AutoModelForSeq2SeqLM, BART),
}


def from_config(name, auto, settings):
    def job(folder):
        model = auto.from_config(hf.AutoConfig.for_model(name, vocab_size=50, **settings))
        words, mask = torch.randint(3, 50, (2, 7)), torch.tensor([[1] * 7, [0] * 2 + [1] * 5])
        output = model(input_ids=words, attention_mask=mask, labels=words)
        output.loss.backward()
        model.save_pretrained(folder)
        again = auto.from_pretrained(folder)
        written = again.can_generate() and again.generate(words, attention_mask=mask, max_new_tokens=4, num_beams=2)
        return output.loss, model.get_input_embeddings().weight.grad, again(words, labels=words).logits, written

    return job


JOBS = {name: from_config(name, *rest) for name, rest in TEXT_MODELS.items()}


def job_vit(folder):
    model = hf.ViTForImageClassification(hf.ViTConfig(image_size=32, patch_size=8, **SMALL))
    image = Image.effect_mandelbrot((50, 40), (-2, -1, 1, 1), 50).convert("RGB")
    batch = hf.ViTImageProcessor(size={"height": 32, "width": 32})([image], return_tensors="pt")
    output = model(**batch, labels=torch.tensor([1]))
    output.loss.backward()
    return batch, output, model.classifier.weight.grad
