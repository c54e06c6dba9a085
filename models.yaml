# Your own file (TENON_MODELS, or models.yaml in TENON_HOME) adds to this one. See docs/models.md.
version: 1

# The default model is the first of these that fits this machine and can be fetched.
# Qwen2.5-3B is left out: its licence allows research only.
auto: [qwen2.5-7b, qwen2.5-7b-4bit, qwen2.5-1.5b, granite-3.3-2b, granite-4.0-350m, smollm2-1.7b]

# A new policy index embeds with the first of these that can be fetched, and keeps to it.
embeddings: [BAAI/bge-small-zh-v1.5, sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2]

# `learn` starts from the first of these, for the examples' language, that fits this machine and can be fetched.
learning:
  encoders:
    zh: [google-bert/bert-base-chinese]
    en: [FacebookAI/roberta-base]
    other: [google-bert/bert-base-multilingual-cased]
  sentence_encoders:  # Tried first where every field is a choice.
    en: [sentence-transformers/all-mpnet-base-v2]
  bases:  # For LoRA.
    zh: [qwen2.5-1.5b, qwen3-0.6b, granite-4.0-350m]
    en: [qwen2.5-1.5b, smollm2-360m, smollm2-135m]
    other: [qwen2.5-1.5b, qwen3-0.6b, granite-4.0-350m]

# Of two entries with one source, a hub id means the later.
models:
  qwen2.5-7b-4bit:
    source: Qwen/Qwen2.5-7B-Instruct
    quantization: bitsandbytes
    context_window: 32768
    billions: 7.6
    needs_gpu: true
  qwen2.5-7b:
    source: Qwen/Qwen2.5-7B-Instruct
    context_window: 32768
    billions: 7.6
    needs_gpu: true
  qwen2.5-7b-awq:
    source: Qwen/Qwen2.5-7B-Instruct-AWQ
    quantization: awq
    context_window: 32768
    billions: 7.6
    needs_gpu: true
  qwen2.5-7b-gptq:
    source: Qwen/Qwen2.5-7B-Instruct-GPTQ-Int4
    quantization: gptq
    context_window: 32768
    billions: 7.6
    needs_gpu: true
  qwen2.5-1.5b:
    source: Qwen/Qwen2.5-1.5B-Instruct
    context_window: 32768
    billions: 1.5
  qwen3-8b:
    source: Qwen/Qwen3-8B
    context_window: 32768
    billions: 8.2
    needs_gpu: true
  qwen3-4b:
    source: Qwen/Qwen3-4B-Instruct-2507
    context_window: 32768
    billions: 4.0
  qwen3-1.7b:
    source: Qwen/Qwen3-1.7B
    context_window: 32768
    billions: 1.7
  qwen3-0.6b:
    source: Qwen/Qwen3-0.6B
    context_window: 32768
    billions: 0.6
  granite-3.3-2b:
    source: ibm-granite/granite-3.3-2b-instruct
    context_window: 32768
    billions: 2.5
  granite-4.0-350m:
    source: ibm-granite/granite-4.0-350m
    context_window: 32768
    billions: 0.35
    prefers_int8: true
    adjustments: [drop_echoes, close_lists, follow_tagger]
  smollm2-1.7b:
    source: HuggingFaceTB/SmolLM2-1.7B-Instruct
    context_window: 8192
    billions: 1.7
    warning: This model is weak in Chinese; for Chinese text, use a Qwen2.5 model or give examples.
  smollm2-360m:
    source: HuggingFaceTB/SmolLM2-360M-Instruct
    context_window: 8192
    billions: 0.36
    prefers_int8: true
    adjustments: [drop_echoes, close_lists, correct_prior, follow_tagger]
    warning: This model is weak in Chinese; for Chinese text, use a Qwen2.5 model or give examples.
  smollm2-135m:
    source: HuggingFaceTB/SmolLM2-135M-Instruct
    context_window: 8192
    billions: 0.135
    warning: This model is weak in Chinese; for Chinese text, use a Qwen2.5 model or give examples.
