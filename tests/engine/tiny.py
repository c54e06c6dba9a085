"""Tiny models with random weights, and a byte-level tokenizer with Qwen's special tokens and its form of tool calls."""

import torch
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from workflows.engine.config import ModelConfig
from workflows.llm.backend import Message, Request, Sampling

TINY = ModelConfig(source="tiny", max_tokens=512)
TEMPLATE = (
    "{% if tools %}<|im_start|>system\n{% for tool in tools %}{{ tool | tojson }}\n{% endfor %}"
    "Call with <tool_call></tool_call><|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls or [] %}<tool_call>\n{{ call.function | tojson }}\n</tool_call>{% endfor %}"
    "<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)
CORPUS = [
    '{"name": "Ada", "city": null, "tags": ["red", "green"], "items": [], "kind": "small", "count": 12, "ok": true}',
    "the quick brown fox lives in the old city of 成都市 and writes to user and assistant",
]
GRANITE = {"embedding_multiplier": 3.0, "attention_multiplier": 0.1, "residual_multiplier": 0.6, "logits_scaling": 1.5}
GRANITE_4 = GRANITE | {
    "layer_types": ["attention"] * 2,
    "num_local_experts": 0,
    "position_embedding_type": "rope",
    "shared_intermediate_size": 80,
}
MODELS = {
    "llama": ("llama", {}),
    "qwen2": ("qwen2", {}),
    "qwen2 with a window": ("qwen2", {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}),
    "qwen3": ("qwen3", {"head_dim": 16}),
    "mistral": ("mistral", {"sliding_window": 12}),
    "granite 3": ("granite", GRANITE),
    "granite 4": ("granitemoehybrid", GRANITE_4),
}


def make_tokenizer():
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    core.train_from_iterator(
        CORPUS, trainers.BpeTrainer(vocab_size=400, initial_alphabet=alphabet, show_progress=False)
    )
    core.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    core.add_tokens([AddedToken(tag, normalized=False) for tag in ("<tool_call>", "</tool_call>")])
    return PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|im_end|>", chat_template=TEMPLATE)


def make_model(kind, tokenizer, **settings):
    """As in Qwen2.5, there are more logits than tokens."""
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 2048}
    if kind != "gpt2":
        sizes |= {"intermediate_size": 96, "num_key_value_heads": 2}
    ends = {"eos_token_id": tokenizer.eos_token_id, "bos_token_id": None, "pad_token_id": tokenizer.eos_token_id}
    config = AutoConfig.for_model(
        kind, vocab_size=len(tokenizer) + 21, initializer_range=0.3, **ends, **sizes | settings
    )
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()


def asking(text, max_tokens=24, sampling=None, **fields):
    sampling = Sampling(max_tokens=max_tokens, **sampling or {})
    return Request([Message(role="user", content=text)], sampling=sampling, **fields)


def stock_reply(model, tokenizer, text, max_tokens=24):
    """The text of transformers' own greedy generation, and its tokens' log-probabilities."""
    prompt = tokenizer.apply_chat_template([{"role": "user", "content": text}], return_tensors="pt", return_dict=True)
    padding = list(range(len(tokenizer), model.config.vocab_size))
    output = model.generate(
        **prompt.to(model.device),
        max_new_tokens=max_tokens,
        do_sample=False,
        suppress_tokens=padding or None,
        output_logits=True,
        return_dict_in_generate=True,
    )
    tokens = [
        one for one in output.sequences[0, prompt["input_ids"].shape[1] :].tolist() if one != tokenizer.eos_token_id
    ]
    scores = [float(logits[0].log_softmax(-1)[token]) for logits, token in zip(output.logits, tokens, strict=False)]
    return tokenizer.decode(tokens).replace("\ufffd", ""), scores
