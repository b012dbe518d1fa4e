"""This module runs an encoder's network on ONNX Runtime."""

import json

import numpy as np
import onnxruntime
import tokenizers

from streamnb.arrays.types import Vectors
from streamnb.features.encoders.files import EncoderFiles
from streamnb.messages.values.vectors import quantised

MOST_TOKENS = 128
MOST_CHARACTERS = 16 * MOST_TOKENS  # so that a long text costs the tokenizer no more


class Network:
    """A network encodes one text at a time, on the calling thread. Any number of threads may call it.

    It takes no batches, since a quantised network's output would depend on what else is in the batch.
    """

    def __init__(self, files: EncoderFiles) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4  # errors are raised, and needn't be logged
        self._session = onnxruntime.InferenceSession(files.network, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self._tokenizer = tokenizers.Tokenizer.from_file(str(files.tokenizer)).compile()
        self._truncation = tokenizers.Truncation(MOST_TOKENS)
        pooling = json.loads(files.pooling.read_bytes()) if files.pooling else {}
        self._takes_first = bool(pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls")

    def encode(self, text: str) -> Vectors:
        """Return the mean of the vectors of a text's first tokens, or what else the encoder is made to give."""
        text = text[:MOST_CHARACTERS].encode(errors="replace").decode()
        tokens = self._tokenizer.encode(text, encode_special_tokens=True, padding=None, truncation=self._truncation)
        ids = np.array([tokens.ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        ((output,),) = self._session.run([self._output], {name: inputs[name] for name in self._inputs})
        return quantised(output if output.ndim == 1 else output[0] if self._takes_first else output.sum(axis=0))
