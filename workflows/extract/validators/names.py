"""Comparing names loosely: case, spacing, punctuation, the legal form and a misread letter do not count."""

import unicodedata
from dataclasses import dataclass

import regex
from rapidfuzz.distance import Editop, Levenshtein

_LEGAL_FORMS = {
    "ltd": r"(?:co(?:mpany)? )?(?:ltd|limited)",
    "inc": r"inc|incorporated",
    "corp": r"corp|corporation",
    "co": r"co|company",
    "有限公司": "(?<!股份)有限(?:责任)?公司",
    **{form: " ?".join(form) for form in ("llc", "llp", "plc", "gmbh", "ag", "sarl", "sa", "bv", "股份有限公司")},
}
_ENDINGS = {form: regex.compile(rf"(?:(?<= )|(?=\p{{Han}}))(?:{words})$") for form, words in _LEGAL_FORMS.items()}
_LOOK_ALIKES = str.maketrans("01i5", "olls")
_SHORTEST_WITH_A_SLIP = 12
_SHORTEST_WORD_WITH_A_SLIP = 6


@dataclass(frozen=True)
class LooseName:
    """`words` are those of the name without its legal form, in lower case and without accents."""

    words: tuple[str, ...]
    legal_form: str

    @classmethod
    def of(cls, name: str) -> "LooseName":
        folded = regex.sub(r"\p{M}|['’]", "", unicodedata.normalize("NFKD", name).casefold()).replace("&", " and ")
        plain = " ".join(regex.findall(r"[\p{L}\p{N}]+", folded))
        for form, ending in _ENDINGS.items():
            if (found := ending.search(plain)) and found.start():
                return cls(tuple(plain[: found.start()].split()), form)
        return cls(tuple(plain.split()), "")

    @property
    def letters(self) -> str:
        return "".join(self.words)

    @property
    def outline(self) -> str:
        """The same for letters that OCR takes for each other."""
        return self.letters.translate(_LOOK_ALIKES)

    def distance(self, listed: "LooseName") -> int | None:
        """0 for the same name, more the more loosely it matches, and None for another name."""
        if self.legal_form and listed.legal_form and self.legal_form != listed.legal_form:
            return None
        without_form = int(self.legal_form != listed.legal_form)
        if self.letters == listed.letters:
            return without_form
        if self.outline == listed.outline:
            return 2 + without_form
        return 4 + without_form if self._has_one_slip(listed) else None

    def _has_one_slip(self, listed: "LooseName") -> bool:
        """One wrong letter in a long word of a long name. One other digit or Chinese character makes another name."""
        edits: list[Editop] = list(Levenshtein.editops(listed.outline, self.outline))
        if len(edits) != 1 or len(listed.letters) < _SHORTEST_WITH_A_SLIP:
            return False
        edit = edits[0]
        words_by_letter = [word for word in listed.words for _ in word]
        word = words_by_letter[min(edit.src_pos, len(words_by_letter) - 1)]
        is_added_digit = edit.tag == "insert" and self.letters[edit.dest_pos].isdigit()
        return len(word) >= _SHORTEST_WORD_WITH_A_SLIP and word.isascii() and word.isalpha() and not is_added_digit
