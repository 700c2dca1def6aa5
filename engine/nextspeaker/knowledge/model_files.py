"""Finding the files of an embedding model, in a folder or on the Hugging Face hub."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from nextspeaker.base.log import logger
from nextspeaker.errors import EmbeddingsUnavailableError

TOKENIZER = "tokenizer.json"
MODEL_SETTINGS = "config.json"
TOKENIZER_SETTINGS = "tokenizer_config.json"
POOLING_SETTINGS = "1_Pooling/config.json"
PROMPT_SETTINGS = "config_sentence_transformers.json"
_SETTINGS = (MODEL_SETTINGS, TOKENIZER_SETTINGS, POOLING_SETTINGS, PROMPT_SETTINGS)
_NETWORKS = ("onnx/model.onnx", "model.onnx")
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_HUB_TIMEOUT_SECONDS = 30


class ModelFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._network = _network_among([it for it in _files_of(*_NETWORKS) if self._has(it)])

    @property
    def network(self) -> Path:
        return self.folder / self._network

    def settings(self, name: str) -> dict[str, Any]:
        """Empty if the model has no such file."""
        if not self._has(name):
            return {}
        with suppress(ValueError):
            if isinstance(settings := json.loads((self.folder / name).read_bytes()), dict):
                return settings
        raise EmbeddingsUnavailableError(f"its {name} is not a JSON object")

    def fingerprint(self) -> str:
        """Of the contents alone, so that replicas agree wherever they keep the model."""
        digest = hashlib.sha256()
        for name in filter(self._has, _files_of(self._network)):
            with (self.folder / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:32]

    def _has(self, name: str) -> bool:
        return (self.folder / name).is_file()


def find_model(location: str, config_folder: str) -> ModelFiles:
    """A folder comes before a repository of the same name. This may download for minutes."""
    folder = Path(config_folder, Path(location).expanduser())
    if folder.is_dir():
        return ModelFiles(folder)
    if not _REPOSITORY.fullmatch(location):
        raise EmbeddingsUnavailableError(f"there is no folder {folder}")
    return _cached(location) or _downloaded(location, folder)


def _cached(repository: str) -> ModelFiles | None:
    """The hub is not asked for a newer version, which would have everything indexed again."""
    from huggingface_hub import snapshot_download

    with suppress(FileNotFoundError, EmbeddingsUnavailableError):
        names = _files_of(*_NETWORKS)
        folder = snapshot_download(repository, allow_patterns=names, local_files_only=True)
        return ModelFiles(Path(folder))
    return None


def _downloaded(repository: str, missing_folder: Path) -> ModelFiles:
    from huggingface_hub import hf_hub_download, model_info

    try:
        listed = model_info(repository, timeout=_HUB_TIMEOUT_SECONDS).siblings or []
    except Exception as error:
        message = f"there is no folder {missing_folder}, and the Hugging Face hub did not give it"
        raise EmbeddingsUnavailableError(f"{message}: {error}") from None
    names = [it.rfilename for it in listed]
    wanted = [it for it in _files_of(_network_among(names)) if it in names]
    logger().info("downloading the embedding model", repository=repository)
    # One by one, since Python would wait at exit for the threads of `snapshot_download`.
    paths = [hf_hub_download(repository, name) for name in wanted]
    return ModelFiles(Path(paths[wanted.index(TOKENIZER)]).parent)


def _files_of(*networks: str) -> list[str]:
    """The network comes last, so that a download which has it is whole."""
    endings = ("_data", ".data", "")  # a large network keeps its weights beside it
    return [*_SETTINGS, TOKENIZER, *(name + ending for name in networks for ending in endings)]


def _network_among(names: list[str]) -> str:
    if not (network := next((it for it in _NETWORKS if it in names), "")):
        raise EmbeddingsUnavailableError(f"it has no {' or '.join(_NETWORKS)}")
    if TOKENIZER not in names:
        raise EmbeddingsUnavailableError(f"it has no {TOKENIZER}")
    return network
