"""Valid PTX that the `ptxas` bundled with Triton 3.6 gets wrong, put in a form that it gets right."""

import re

_WORD = 2**32
_MATRIX_OPERANDS = re.compile(r"wgmma\.mma_async[^;]*;")
_SUM = re.compile(r"(add\.s|or\.b)64\s+(%rd\d+), (%rd\d+), (-?\d+);")


def split_descriptor_sums(ptx: str) -> str:
    """Builds each `wgmma` matrix descriptor by halves.

    Triton adds a 64-bit constant to an address in shared memory. Where one address serves matrices with different
    swizzles, as it does once a tile is in pieces, `ptxas` 12.8 may take the low half of the address for its high half.
    The low half has two fields of 14 bits, so it never carries.
    """
    descriptors = set(re.findall(r"%rd\d+", "".join(_MATRIX_OPERANDS.findall(ptx))))

    def by_halves(match: re.Match[str]) -> str:
        op, result, address, constant = match.groups()
        high, low = divmod(int(constant) % _WORD**2, _WORD)
        if result not in descriptors or high == 0 or low >= 2**30:
            return match[0]
        return (
            f"{{ .reg .b32 low, high; mov.b64 {{low, high}}, {address}; {op}32 low, low, {low}; "
            f"{op}32 high, high, {high:#x}; mov.b64 {result}, {{low, high}}; }}"
        )

    return _SUM.sub(by_halves, ptx) if descriptors else ptx
