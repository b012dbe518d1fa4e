"""A schema registry's frame is a zero byte, a 4-byte schema id, and the value. Other frames are refused by name."""

from collections.abc import Iterable

from streamnb.errors import Refusal

_READ = "only a zero byte with a 4-byte schema id is read"
_GUID, _GLUE, _GLUE_COMPRESSIONS = 1, 3, (0, 5)


def unframed(value: bytes) -> tuple[int, bytes]:
    """Return the schema's id and the value in a frame."""
    if name := other_frame(value):
        raise Refusal("malformed", f"the value is in {name}, and {_READ}")
    if len(value) < 5 or value[0]:
        raise Refusal("malformed", "not in the schema registry's frame, which starts with a zero byte and a schema id")
    if not 0 < (id := int.from_bytes(value[1:5])) < 2**31:  # registries answer those as they answer a wrong address
        raise Refusal("malformed", f"the schema id {id} is none that a registry gives")
    return id, value[5:]


def other_frame(value: bytes) -> str | None:
    """Name the frame that this value seems to have, if it is one that isn't read."""
    if len(value) >= 9 and value.startswith(bytes(5)):
        return "a frame with an 8-byte schema id, which is Apicurio's default"
    if len(value) >= 17 and value[0] == _GUID:
        return "a frame with a schema GUID"
    if len(value) >= 18 and value[0] == _GLUE and value[1] in _GLUE_COMPRESSIONS:
        return "the frame of AWS Glue's schema registry"
    return None


def refuse_schema_headers(names: Iterable[str]) -> None:
    """Refuse a value whose schema is named in a header. Its first bytes are data, and could pass for a frame."""
    for name in names:
        if name in ("__value_schema_id", "apicurio.value.globalId", "apicurio.value.contentId"):
            kind = "GUID" if name.startswith("__") else "id"
            raise Refusal("malformed", f"the value's schema {kind} is in the header {name}, and {_READ}")
