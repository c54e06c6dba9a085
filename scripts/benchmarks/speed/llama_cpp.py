"""llama.cpp's server, on the same weights written as GGUF."""

import json
import shutil
import socket
import subprocess
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import psutil

from speed.contender import MAX_TOKENS, Contender, first_json
from speed.work import Task, plain
from workflows.engine.config import load_catalog

_FAMILIES = {"llama": ("llama", "smollm"), "qwen2": ("qwen2", "qwen2"), "granitemoehybrid": ("granite", "dbrx")}
"""By `model_type`: llama.cpp's names for the architecture, and for how the tokenizer splits text."""


class LlamaCpp(Contender):
    def __init__(self, args: Namespace, precision: str) -> None:
        if (server := shutil.which("llama-server")) is None:
            raise SystemExit("There is no llama-server. Build one for this CPU with scripts/build-llama-cpp.")
        self.folder, self.slots = tempfile.TemporaryDirectory(), args.slots
        file = Path(self.folder.name, "model.gguf")
        write_gguf(load_catalog().find(args.model).source, file, precision)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        flags = f"--host 127.0.0.1 --port {port} -t {args.threads} -np {self.slots} -c {2048 * self.slots} --jinja"
        flags += " --cache-ram 0"  # Or idle slots are emptied into it.
        command = [
            server,
            "-m",
            str(file),
            "--slot-save-path",
            self.folder.name,
            *flags.split(),
            *args.llama_flags.split(),
        ]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.url = f"http://127.0.0.1:{port}"
        self.client, self._peak = httpx.Client(base_url=self.url, timeout=None, trust_env=False), 0
        while self.process.poll() is None:
            with suppress(httpx.TransportError):
                if self.client.get("/health").is_success:
                    return
            time.sleep(0.2)
        raise SystemExit(f"This did not start: {' '.join(command)}")

    def solve(self, tasks: list[Task]) -> list[Any]:
        with ThreadPoolExecutor(self.slots) as threads:
            return list(threads.map(self._solve, tasks))

    def warm_up(self, tasks: list[Task]) -> None:
        """Each slot has a prompt cache of its own, so the first's is copied to the others."""
        self._solve(tasks[0], id_slot=0, max_tokens=1)
        for slot in range(self.slots):
            action = {"action": "restore" if slot else "save"}
            self.client.post(f"/slots/{slot}", params=action, json={"filename": "prompt"}).raise_for_status()

    def _solve(self, task: Task, **settings: Any) -> Any:
        body = {
            "messages": task.messages,
            "response_format": {"type": "json_schema", "json_schema": {"schema": plain(task.schema)}},
            "temperature": 0,
            "max_tokens": MAX_TOKENS,
            "cache_prompt": True,
        }
        response = self.client.post("/v1/chat/completions", json=body | settings)
        self._peak = max(self._peak, psutil.Process(self.process.pid).memory_info().rss)
        return first_json(response.json()["choices"][0]["message"]["content"]) if response.is_success else None

    def cpu_seconds(self) -> float:
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def peak_bytes(self) -> int:
        return self._peak

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
        self.folder.cleanup()


def write_gguf(source: str, file: Path, precision: str) -> None:
    """For SmolLM2, Qwen2.5 and the dense models of Granite 4."""
    import gguf
    from safetensors.torch import load_file
    from transformers import AutoConfig, AutoTokenizer

    from workflows.engine.model.loading import fetch

    folder = fetch(source)
    config, tokenizer = AutoConfig.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    family, splitting = _FAMILIES[config.model_type]
    writer = gguf.GGUFWriter(file, family)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    if family == "granite":
        writer.add_attention_scale(config.attention_multiplier)
        writer.add_embedding_scale(config.embedding_multiplier)
        writer.add_residual_scale(config.residual_multiplier)
        writer.add_logit_scale(config.logits_scaling)

    tokens = [one or f"[PAD{at}]" for at, one in enumerate(tokenizer.convert_ids_to_tokens(range(config.vocab_size)))]
    added = tokenizer.get_added_vocab()
    merges = json.loads((folder / "tokenizer.json").read_bytes())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitting)
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if one in added else gguf.TokenType.NORMAL for one in tokens])
    writer.add_token_merges([one if isinstance(one, str) else " ".join(one) for one in merges])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], config.num_hidden_layers)
    size = config.hidden_size // config.num_attention_heads
    for shard in sorted(folder.glob("*.safetensors")):
        for name, tensor in _as_in_llama(load_file(shard)):
            if family != "qwen2" and name.endswith(
                ("q_proj.weight", "k_proj.weight")
            ):  # Its rotary pairs are neighbours.
                tensor = tensor.unflatten(0, (-1, 2, size // 2)).transpose(1, 2).flatten(0, 2)
            kind = gguf.GGMLQuantizationType[precision if tensor.ndim == 2 else "F32"]
            data = gguf.quantize(tensor.float().numpy(), kind)
            writer.add_tensor(names.get_name(name, (".weight", ".bias")), data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _as_in_llama(weights: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, tensor in weights.items():
        if "shared_mlp.input_linear" in name:
            names = (name.replace("shared_mlp.input_linear", f"mlp.{part}_proj") for part in ("gate", "up"))
            yield from zip(names, tensor.chunk(2), strict=True)
        else:
            yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), tensor
