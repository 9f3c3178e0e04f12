"""The baths that a channel can couple to. A new bath is one module and one line here."""

from qnm_hw.physics.baths import asymmetric_telegraph, detuned_lorentzian, lorentzian, ohmic, telegraph
from qnm_hw.physics.baths.base import Bath

BATHS: dict[str, Bath] = {
    "lorentzian": lorentzian.BATH,
    "detuned_lorentzian": detuned_lorentzian.BATH,
    "telegraph": telegraph.BATH,
    "asymmetric_telegraph": asymmetric_telegraph.BATH,
    "ohmic": ohmic.BATH,
}
