"""Tell when a name that happens to be valid UTF-8 was really saved in GBK."""

import unicodedata

# Every two-byte character of UTF-8 comes before this one.
_THREE_BYTES = "\u0800"
_ALPHABETS = [f"cp{number}" for number in range(1250, 1259)]


def is_misread_gbk(name: str) -> bool:
    """图片 in GBK reads as ͼƬ. Unlike a real word, that fits none of the Windows code pages."""
    if name.isascii() or max(name) >= _THREE_BYTES:
        return False
    if "\N{REPLACEMENT CHARACTER}" in name.encode().decode("gb2312", "replace"):
        return False
    for part in unicodedata.normalize("NFC", name).split("/"):
        if not any(part.encode(page, "ignore").decode(page) == part for page in _ALPHABETS):
            return True
    return False
