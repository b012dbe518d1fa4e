"""Hidden text is taken out of a page's tree here. Few pages have any, so only elements that may hide are looked at."""

from collections.abc import Mapping

from selectolax.lexbor import LexborNode

from streamnb.reading.html.budget import AN_ELEMENT, Budget
from streamnb.reading.html.looks import BLACK, CLEAR, WHITE, Effect, Look, is_lost_in, look_within
from streamnb.reading.html.styles import default_effect

StyledElements = Mapping[int, tuple[LexborNode, Effect]]  # by `mem_id`


def remove_hidden(styled: StyledElements, canvas: Look, budget: Budget) -> int:
    """Unlink the elements that aren't drawn and the text that can't be read. Return how many characters went.

    `canvas` is the look outside all elements.
    """
    suspects, looks = _suspects({effect for _, effect in styled.values()}, budget), _Looks(styled, canvas)
    hiding = [element for element, effect in styled.values() if effect in suspects and looks.within(element).hides]
    hidden: dict[int, LexborNode] = {}
    for element in hiding:
        if not looks.within(element.parent).hides:
            nodes = list(element.traverse(include_text=True, skip_empty=True))
            budget.charge(AN_ELEMENT * len(nodes))
            hidden |= {node.mem_id: node for node in nodes if node.is_text_node and looks.within(node.parent).hides}
    removed = [element for element in hiding if looks.within(element).is_removed and element.tag != "html"]
    for node in (*hidden.values(), *removed):
        node.decompose(recursive=False)
    return sum(len((node.text_content or "").strip()) for node in hidden.values())


def _suspects(effects: set[Effect], budget: Budget) -> set[Effect]:
    """Return the effects that hide, or that set a colour or a background which is too like another of the page's."""
    colours = {BLACK, *(each.colour for each in effects if each.colour is not None)}
    backgrounds = {WHITE, *(each.background for each in effects if each.background is not None)} - {CLEAR}
    budget.charge(AN_ELEMENT * len(colours) * len(backgrounds))
    alike: set[int | None] = {
        c for one in colours for other in backgrounds if is_lost_in(one, other) for c in (one, other)
    }
    return {
        e for e in effects if e.removes or e.is_invisible or e.is_tiny or e.colour in alike or e.background in alike
    }


class _Looks:
    """This works out the look within any element of a page, and remembers it for that element's ancestors too."""

    def __init__(self, styled: StyledElements, canvas: Look) -> None:
        self._styled, self._canvas = styled, canvas
        self._known: dict[int, Look] = {}

    def within(self, element: LexborNode | None) -> Look:
        unknown = []
        while element and element.mem_id not in self._known:
            unknown.append(element)
            element = element.parent
        look = self._known[element.mem_id] if element else self._canvas
        for each in reversed(unknown):
            look = self._known[each.mem_id] = look_within(look, self._effect(each))
        return look

    def _effect(self, element: LexborNode) -> Effect:
        if found := self._styled.get(element.mem_id):
            return found[1]
        tag = (element.tag or "")[:20]
        return default_effect(tag, tag == "font" and "size" in element.attributes)
