"""An encoder's files are found here: in a folder, in the model hub's cache on this machine, or on the hub."""

import errno
import glob
import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from streamnb.errors import Failure

log = logging.getLogger(__name__)

# Each short name has a revision of its own, so that a machine which fetches it years later gets the same weights.
SHORT_NAMES = {"minilm": ("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")}
NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # by preference
TOKENIZER, POOLING = "tokenizer.json", "1_Pooling/config.json"


class EncoderFiles(NamedTuple):
    """An encoder is an ONNX network and its tokenizer. `pooling` is Sentence Transformers' file, if there is one."""

    network: Path
    tokenizer: Path
    pooling: Path | None

    def checksum(self) -> str:
        """Hash the tokenizer, the network, and any weights that are in files of their own beside it."""
        digest = hashlib.sha256()
        for path in (self.tokenizer, *sorted(self.network.parent.glob(f"{glob.escape(self.network.name)}*"))):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:32]


def is_folder(name: str) -> bool:
    """Say whether an encoder's name is meant as a folder. A name on the hub is `owner/model`."""
    if name in SHORT_NAMES:
        return False
    return name.count("/") != 1 or name.startswith(("/", ".", "~")) or name.endswith("/") or Path(name).exists()


def find_files(name: str) -> EncoderFiles:
    """Return the files of the encoder with this name. They are fetched only if this machine doesn't have them yet."""
    return _in_folder(Path(name).expanduser()) if is_folder(name) else _from_hub(name)


def _in_folder(folder: Path) -> EncoderFiles:
    if not folder.is_dir():
        advice = "give minilm, a name on the model hub such as owner/model, or a folder with an ONNX model"
        raise Failure(f"the encoder {folder} is no folder: {advice}")
    others = [*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")]
    networks = [*(folder / name for name in NETWORKS), *(others if len(others) == 1 else ())]
    network = next(filter(Path.is_file, networks), None)
    if not network or not (folder / TOKENIZER).is_file():
        lacking = TOKENIZER if network else "model.onnx"
        raise Failure(
            f"the encoder's folder {folder} has no {lacking}: copy or export the model there with its tokenizer"
        )
    return EncoderFiles(network, folder / TOKENIZER, folder / POOLING if (folder / POOLING).is_file() else None)


def _from_hub(name: str) -> EncoderFiles:
    from huggingface_hub import HfApi, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import HfHubHTTPError

    repository, revision = SHORT_NAMES.get(name, (name, None))
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # it warns of every retry
    download = partial(hf_hub_download, repository, revision=revision)
    try:
        with suppress(FileNotFoundError):
            return _chosen(
                lambda file: isinstance(try_to_load_from_cache(repository, file, None, revision), str), download
            )
        listed = {
            each.rfilename for each in HfApi().model_info(repository, revision=revision, timeout=20).siblings or ()
        }
        if TOKENIZER in listed and not listed.isdisjoint(NETWORKS):
            log.info("fetching the encoder %s, which is kept for next time", name)
        return _chosen(listed.__contains__, download)
    except FileNotFoundError:
        advice = "choose a copy that has both, or export the model to a folder"
        raise Failure(f"the encoder {name} has no ONNX model or no {TOKENIZER} on the model hub: {advice}") from None
    except Exception as error:  # the hub's client raises those of its HTTP library too
        if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS, errno.ENOSPC, errno.ENOTDIR):
            advice = "set HF_HOME to a folder that can be written, or give a folder that has the model"
            raise Failure(f"can't keep the encoder {name} ({error.strerror}): {advice}") from None
        is_unknown = isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404)
        fault = "has no such model, or refuses it" if is_unknown else f"can't be reached ({type(error).__name__})"
        advice = f"check {'the name' if is_unknown else 'the network'}, or give a folder that has the model"
        raise Failure(f"can't fetch the encoder {name}, since the model hub {fault}: {advice}") from None


def _chosen(has: Callable[[str], bool], download: Callable[..., str]) -> EncoderFiles:
    """Get an encoder's files, of those that a place `has`. The network is last, so a cache that has it has them all."""
    network = next(filter(has, NETWORKS), None)
    if not network or not has(TOKENIZER):
        raise FileNotFoundError
    pooling, tokenizer = Path(download(POOLING)) if has(POOLING) else None, Path(download(TOKENIZER))
    for weights in filter(has, (f"{network}_data", f"{network}.data")):
        download(weights)
    return EncoderFiles(Path(download(network)), tokenizer, pooling)
