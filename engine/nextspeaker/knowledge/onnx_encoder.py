"""Running an embedding model with ONNX Runtime. This blocks, and may be used by several threads."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from nextspeaker.base.text import well_formed
from nextspeaker.errors import EmbeddingsUnavailableError
from nextspeaker.knowledge import model_files
from nextspeaker.knowledge.model_files import ModelFiles

_MOST_TOKENS = 512
_MOST_CHARACTERS = 16 * _MOST_TOKENS  # spares tokenizing what would be cut anyway
_BATCH_TOKENS = 1024  # with padding; larger batches take more memory, and are no faster on a CPU
_MOST_THREADS = 4
_POOLED_OUTPUT = "sentence_embedding"
_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
_POOLING_FLAGS = {"cls_token": "cls", "mean_tokens": "mean"}
_FATAL_ONLY = 4


class OnnxEncoder:
    def __init__(self, files: ModelFiles) -> None:
        self.fingerprint = files.fingerprint()
        self._tokenizer = Tokenizer.from_file(str(files.folder / model_files.TOKENIZER)).compile()
        self._truncation = Truncation(max_length=_most_tokens(files))
        self._padding_id = files.settings(model_files.MODEL_SETTINGS).get("pad_token_id") or 0
        prompts = files.settings(model_files.PROMPT_SETTINGS).get("prompts") or {}
        self._query_prompt = prompts.get("query") or ""
        self._passage_prompt = prompts.get("document") or prompts.get("passage") or ""
        self._session = _session(files)
        self._inputs = [it.name for it in self._session.get_inputs()]
        self._output = _output_among([it.name for it in self._session.get_outputs()])
        self._pooling = "" if self._output == _POOLED_OUTPUT else _pooling(files)
        self.vectors([self._tokens("A model that cannot run should fail as it is loaded.")])

    def batches(self, texts: Sequence[str], are_queries: bool) -> list[dict[int, list[int]]]:
        """The texts' tokens by their index, with those of like length together to save padding."""
        prompt = self._query_prompt if are_queries else self._passage_prompt
        tokens = [self._tokens(prompt + text) for text in texts]
        batches: list[dict[int, list[int]]] = []
        for index, ids in sorted(enumerate(tokens), key=lambda it: len(it[1])):
            if not batches or (len(batches[-1]) + 1) * len(ids) > _BATCH_TOKENS:
                batches.append({})
            batches[-1][index] = ids
        return batches

    def vectors(self, batch: Sequence[list[int]]) -> list[bytes]:
        lengths = np.array([len(it) for it in batch])
        positions = np.tile(np.arange(max(lengths.max(), 1), dtype=np.int64), (len(batch), 1))
        mask = positions < lengths[:, None]
        ids = np.full_like(positions, self._padding_id)
        ids[mask] = [token for tokens in batch for token in tokens]
        inputs = {
            "input_ids": ids,
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": positions,
        }
        wanted = {name: value for name, value in inputs.items() if name in self._inputs}
        [output] = self._session.run([self._output], wanted)
        return [_unit(it) for it in self._pooled(output.astype(np.float32, copy=False), mask)]

    def _tokens(self, text: str) -> list[int]:
        text = well_formed(text[:_MOST_CHARACTERS])
        return self._tokenizer.encode(text, padding=None, truncation=self._truncation).ids

    def _pooled(self, output: NDArray[Any], mask: NDArray[Any]) -> NDArray[Any]:
        if self._pooling == "cls":
            return output[:, 0]
        if self._pooling == "mean":  # which points the same way as the sum
            return np.asarray(output.sum(axis=1, where=mask[:, :, None]))
        return output


def _unit(vector: NDArray[Any]) -> bytes:
    length = float(np.linalg.norm(vector))
    return (vector / length).tobytes() if 0 < length < np.inf else b""


def _session(files: ModelFiles) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY  # its errors are raised too
    options.intra_op_num_threads = min(os.cpu_count() or 1, _MOST_THREADS)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(str(files.network), options, ["CPUExecutionProvider"])


def _output_among(names: list[str]) -> str:
    known = (_POOLED_OUTPUT, *_TOKEN_OUTPUTS)
    if not (output := next((it for it in known if it in names), "")):
        message = f"it gives {', '.join(names)}, but an embedding model gives {' or '.join(known)}"
        raise EmbeddingsUnavailableError(message)
    return output


def _most_tokens(files: ModelFiles) -> int:
    """What the network can take. The limit in tokenizer.json is often only that of its training."""
    limits = (
        files.settings(model_files.MODEL_SETTINGS).get("max_position_embeddings"),
        files.settings(model_files.TOKENIZER_SETTINGS).get("model_max_length"),
    )
    return min([_MOST_TOKENS, *(it for it in limits if isinstance(it, int) and it > 0)])


def _pooling(files: ModelFiles) -> str:
    """sentence-transformers writes either the mode's name or a flag for each mode."""
    settings = files.settings(model_files.POOLING_SETTINGS)
    flags = (
        key.removeprefix("pooling_mode_")
        for key, is_on in settings.items()
        if key.startswith("pooling_mode_") and is_on
    )
    mode = settings.get("pooling_mode") or "+".join(_POOLING_FLAGS.get(it, it) for it in flags)
    if mode not in ("", "mean", "cls"):
        raise EmbeddingsUnavailableError(f"it pools by {mode}, and only mean and cls are supported")
    return str(mode or "mean")
