"""Building HTML so that text is escaped unless it is marked as markup."""

from html import escape


class Html(str):
    """Text that is markup already."""


def join(*children: str) -> Html:
    return Html("".join(c if isinstance(c, Html) else escape(c, quote=False) for c in children))


def tag(name: str, /, *children: str, **attributes: str | float) -> Html:
    """`name` may carry classes, as in "div.row.fail". In an attribute's name, `_` is `-`."""
    name, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    spelt = "".join(
        f' {key.replace("_", "-")}="{escape(value) if isinstance(value, str) else short(value)}"'
        for key, value in attributes.items()
    )
    return Html(f"<{name}{spelt}>{join(*children)}</{name}>")


def short(coordinate: float) -> str:
    return f"{round(coordinate, 1):g}"
