"""Looks through nvdisasm's listing of cubins for two faults of ptxas, and for loads that come too early.

Usage: machine_faults.py NVDISASM CUBIN...
       machine_faults.py --self-test
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple


class Instruction(NamedTuple):
    text: str
    guard: str  # such as "@!P1", or empty
    name: str
    operands: list[str]

    @property
    def result(self) -> str:
        """The first general register that it writes, if any."""
        if self.name.startswith(("ST", "RED")):
            return ""
        return next((each for each in self.operands[:2] if re.fullmatch(r"R\d+", each)), "")

    @property
    def ends_block(self) -> bool:
        return self.name.startswith(("LABEL", "BRA", "CALL", "RET", "EXIT"))


def functions(listing: str) -> Iterator[tuple[str, list[Instruction]]]:
    for section in listing.split("\n.text.")[1:]:
        code = []
        for line in section.splitlines():
            if found := re.match(r"\s*/\*[0-9a-f]+\*/\s+(@!?U?P\d )?\s*(\S+)\s*(.*?) ?;", line):
                operands = [each.strip().removesuffix(".reuse") for each in found[3].split(",")]
                code.append(Instruction(" ".join(line.split()), (found[1] or "").strip(), found[2], operands))
            elif line.startswith(".L_"):
                code.append(Instruction(line, "", "LABEL", []))
        yield section[: section.index(":")], code


def reread_bytes(code: list[Instruction]) -> Iterator[str]:
    """An upper byte is taken from a register that by then holds a lone byte, instead of what a call returned there."""
    lone_bytes: set[str] = set()
    for each in code:
        if each.ends_block:
            lone_bytes.clear()
            continue
        takes_byte = each.name == "PRMT" and re.fullmatch(r"0x777[0-3] RZ", " ".join(each.operands[2:]))
        if takes_byte and each.operands[2] != "0x7770" and each.operands[1] in lone_bytes:
            yield f"a returned byte is read after it was overwritten: {each.text}"
        if each.result:
            width = 4 if ".128" in each.name else 2 if re.search(r"^D|64|WIDE|CS2R", each.name) else 1
            lone_bytes -= {f"R{int(each.result[1:]) + k}" for k in range(width)}
        if takes_byte and not each.guard:
            lone_bytes.add(each.result)


def spills_under_carry(code: list[Instruction]) -> Iterator[str]:
    """A guarded add writes its carry to its own guard, and its sum is then spilled under that guard."""
    for at, add in enumerate(code):
        predicate = add.guard.lstrip("@!")
        if not (add.guard and add.result and predicate in add.operands[: 3 if add.name.startswith("IADD3") else 2]):
            continue
        pair = f"R{int(add.result[1:]) & ~1}"
        for later in code[at + 1 : at + 80]:
            if later.name.startswith("STL"):
                if later.guard == add.guard and later.operands[1] in (add.result, pair if ".64" in later.name else ""):
                    yield f"a spill depends on a carry: {add.text} ... {later.text}"
            elif later.ends_block or (not later.guard and predicate in later.operands[:2]):
                break


def early_accesses(code: list[Instruction]) -> Iterator[str]:
    """A launcher's kernel uses global memory before it has waited for the kernels ahead of it."""
    for each in code:
        if each.name == "ACQBULK":
            return
        if re.fullmatch(r"(LDG|LD|TLD|TEX|STG|ST|ATOMG?|REDG?)(\..*)?", each.name):
            yield f"memory is used before the wait for earlier kernels: {each.text}"
    yield "it never waits for earlier kernels"


def faults(listing: str) -> Iterator[str]:
    for name, code in functions(listing):
        finders = [reread_bytes, spills_under_carry] + ([early_accesses] if "10job_kernel" in name else [])
        yield from (f"{name}: {fault}" for find in finders for fault in find(code))


def self_test() -> None:
    """Each fault is found, and the same code is passed once one instruction is right."""
    cases = [
        (["ACQBULK", "PRMT R29, R32, 0x7770, RZ", "PRMT R19, R29, 0x7773, RZ"], "R19, R29", "R19, R32"),
        (["ACQBULK", "@P0 IADD3 R4, P0, R4, R6, RZ", "@P0 STL [R1+0x8], R4"], "R4, P0", "R4, P1"),
        (["LDG.E R2, desc[UR4][R2.64]", "ACQBULK"], "LDG.E", "LDC"),
        (["EXIT"], "EXIT", "ACQBULK"),
    ]
    for code, wrong, right in cases:
        listing = "\n.text._Z10job_kernel:\n" + "".join(f"  /*0010*/  {each} ;\n" for each in code)
        if len(list(faults(listing))) != 1 or any(faults(listing.replace(wrong, right))):
            sys.exit(f"the check misjudges {code}")


def main() -> None:
    if sys.argv[1:] == ["--self-test"]:
        return self_test()
    for cubin in sys.argv[2:]:
        listing = subprocess.run(
            [sys.argv[1], "--print-code", cubin], check=True, capture_output=True, text=True
        ).stdout
        if not any(functions(listing)):
            sys.exit(f"{cubin} has no kernels")
        if found := list(faults(listing)):
            sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
