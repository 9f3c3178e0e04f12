"""The sentences of a report's paragraph of methods, and the works that they cite."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Reference:
    """A published work."""

    key: str  # for LaTeX's \cite
    text: str


@dataclass(frozen=True)
class Method:
    """One sentence on what was done, without its full stop, and the works to cite for it."""

    sentence: str
    references: tuple[Reference, ...] = ()


def cited(methods: Iterable[Method]) -> list[Reference]:
    """List the references in the order in which they first appear."""
    return list(dict.fromkeys(reference for method in methods for reference in method.references))


def paragraph(
    methods: Iterable[Method],
    cite: Callable[[tuple[Reference, ...]], str],
    escape: Callable[[str], str] = str,
) -> str:
    """Join the sentences. `cite` writes the citation that ends one."""
    return " ".join(
        f"{escape(method.sentence)}{cite(method.references) if method.references else ''}."
        for method in methods
    )


AGLIARDI = Reference(
    "agliardi2024",
    "G. Agliardi et al., Mitigating exponential concentration in covariant quantum kernels for subspace "
    "and real-world data, arXiv:2412.07915 (2024)",
)
BAECKER = Reference(
    "baecker2023",
    "C. Bäcker, K. Beyer and W. T. Strunz, Local disclosure of quantum memory in non-Markovian dynamics, "
    "arXiv:2310.01205 (2023)",
)
BRAVYI = Reference(
    "bravyi2021",
    "S. Bravyi et al., Mitigating measurement errors in multiqubit experiments, Phys. Rev. A 103, 042605 "
    "(2021)",
)
BREUER = Reference(
    "breuer2009",
    "H.-P. Breuer, E.-M. Laine and J. Piilo, Measure for the degree of non-Markovian behavior of quantum "
    "processes in open systems, Phys. Rev. Lett. 103, 210401 (2009)",
)
BUHRMAN = Reference(
    "buhrman2001", "H. Buhrman et al., Quantum fingerprinting, Phys. Rev. Lett. 87, 167902 (2001)"
)
CINCIO = Reference(
    "cincio2018",
    "L. Cincio et al., Learning the quantum algorithm for state overlap, New J. Phys. 20, 113022 (2018)",
)
GIURGICA_TIRON = Reference(
    "giurgicatiron2020",
    "T. Giurgica-Tiron et al., Digital zero noise extrapolation for quantum error mitigation, IEEE "
    "International Conference on Quantum Computing and Engineering, 306 (2020)",
)
HAVLICEK = Reference(
    "havlicek2019",
    "V. Havlíček et al., Supervised learning with quantum-enhanced feature spaces, Nature 567, 209 (2019)",
)
HUANG = Reference(
    "huang2021", "H.-Y. Huang et al., Power of data in quantum machine learning, Nat. Commun. 12, 2631 (2021)"
)
LEI = Reference(
    "lei2018",
    "J. Lei et al., Distribution-free predictive inference for regression, J. Am. Stat. Assoc. 113, 1094 "
    "(2018)",
)
MITIQ_PAPER = Reference(
    "larose2022",
    "R. LaRose et al., Mitiq: A software package for error mitigation on noisy quantum computers, Quantum"
    " 6, 774 (2022)",
)
QISKIT = Reference(
    "javadiabhari2024", "A. Javadi-Abhari et al., Quantum computing with Qiskit, arXiv:2405.08810 (2024)"
)
RIVAS = Reference(
    "rivas2010",
    "Á. Rivas, S. F. Huelga and M. B. Plenio, Entanglement and non-Markovianity of quantum evolutions, "
    "Phys. Rev. Lett. 105, 050403 (2010)",
)
SCIKIT_LEARN = Reference(
    "pedregosa2011",
    "F. Pedregosa et al., Scikit-learn: Machine learning in Python, J. Mach. Learn. Res. 12, 2825 (2011)",
)
TANCARA = Reference(
    "tancara2022",
    "D. Tancara et al., Kernel-based quantum regressor models learn non-Markovianity, arXiv:2209.11655 "
    "(2022)",
)
TEMME = Reference(
    "temme2017",
    "K. Temme, S. Bravyi and J. M. Gambetta, Error mitigation for short-depth quantum circuits, Phys. "
    "Rev. Lett. 119, 180509 (2017)",
)
VIOLA = Reference(
    "viola1999",
    "L. Viola, E. Knill and S. Lloyd, Dynamical decoupling of open quantum systems, Phys. Rev. Lett. 82, "
    "2417 (1999)",
)
WALLMAN = Reference(
    "wallman2016",
    "J. J. Wallman and J. Emerson, Noise tailoring for scalable quantum computation via randomized "
    "compiling, Phys. Rev. A 94, 052325 (2016)",
)
WILLIAMS = Reference(
    "williams2001",
    "C. K. I. Williams and M. Seeger, Using the Nyström method to speed up kernel machines, Advances in "
    "Neural Information Processing Systems 13, 682 (2001)",
)
