"""Word's and PowerPoint's equations, written on one line."""

from workflows.documents.formats.office.package import Node, is_on, local_name
from workflows.documents.formats.typography import fraction, root, scripted

M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"


def equation_text(node: Node) -> str:
    kind = local_name(node)

    def terms(tag: str) -> list[str]:
        return [equation_text(child) for child in node.iterchildren(M + tag)]

    def term(tag: str) -> str:
        return "".join(terms(tag))

    def option(tag: str, default: str) -> str:
        found = node.find(f"{M}{kind}Pr/{M}{tag}")
        return default if found is None else str(found.get(f"{M}val", ""))

    match kind:
        case "t":
            return node.text or ""
        case "del" | "moveFrom":
            return ""
        case "r" if any(is_on(flag.get(flag.tag.replace(local_name(flag), "val"), "1")) for flag in _hiding(node)):
            return ""
        case "f":
            return fraction(term("num"), term("den"))
        case "rad":
            return root(term("e"), term("deg"))
        case "sSup" | "sSub" | "sSubSup":
            return scripted(term("e"), term("sub"), term("sup"))
        case "sPre":
            return scripted("", term("sub"), term("sup")) + term("e")
        case "limLow":
            return scripted(term("e"), below=term("lim"))
        case "limUpp":
            return scripted(term("e"), above=term("lim"))
        case "nary":
            return f"{scripted(option('chr', '∫'), term('sub'), term('sup'))} {term('e')}"
        case "d":
            return option("begChr", "(") + option("sepChr", "|").join(terms("e")) + option("endChr", ")")
        case "func":
            return f"{term('fName')} {term('e')}"
        case "m" | "eqArr":
            return "; ".join(terms("mr") + terms("e"))
        case "mr":
            return ", ".join(terms("e"))
    return "".join(map(equation_text, node))


def _hiding(run: Node) -> list[Node]:
    return list(run.iter("{*}vanish", "{*}strike", "{*}dstrike"))
