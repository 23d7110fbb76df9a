"""Units of measurement and currencies: their canonical spellings, and their conversion factors."""

import unicodedata

PERCENT = "%"
DURATION_UNIT = "h:mm:ss"  # the unit of times of day and durations, whose values are seconds
CURRENCY_CODES = "USD EUR GBP JPY KRW INR CHF CNY RMB CAD AUD NZD SEK NOK DKK PLN CZK HUF BRL MXN ZAR Rs Rp kr zł Kč"

_ALIASES = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "krw": "₩", "inr": "₹"}
_SCALES: tuple[dict[str, float], ...] = (
    {"μg": 1e-6, "mcg": 1e-6, "mg": 1e-3, "g": 1, "gram": 1, "kg": 1e3, "lb": 453.59237},
    {"mm": 1, "cm": 10, "m": 1e3, "km": 1e6},
    {"ml": 1, "cl": 10, "dl": 100, "l": 1e3},
    {DURATION_UNIT: 1, "ms": 1e-3, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60}
    | {"h": 3_600, "hr": 3_600, "hour": 3_600, "day": 86_400, "week": 604_800},
    {"month": 1, "yr": 12, "year": 12},
)


def normalize_unit(spelling: str) -> str:
    """Return the canonical form of the unit `spelling`: lowercase, singular, and a currency's sign, not its code."""
    unit = unicodedata.normalize("NFKC", spelling).removesuffix(".")
    if len(unit) > 1 or unit == "L":  # 4G is not 4 grams
        unit = unit.lower()
    if len(unit) > 2 and unit.isalpha():
        unit = unit.removesuffix("s")
    return _ALIASES.get(unit, unit)


def is_currency(unit: str) -> bool:
    """Return whether the canonical `unit` is a currency sign or code."""
    ends_with_sign = bool(unit) and unicodedata.category(unit[-1]) == "Sc"
    return ends_with_sign or unit in CURRENCY_CODES.lower().split()


def is_known_unit(unit: str) -> bool:
    """Return whether the canonical `unit` is certainly a unit, rather than the letters of a code such as 12A."""
    return unit == PERCENT or is_currency(unit) or any(unit in scale for scale in _SCALES)


def get_conversion_factor(source_unit: str, target_unit: str) -> float | None:
    """Return the factor from `source_unit` to `target_unit`, or None if there is no fixed one."""
    if source_unit == target_unit:
        return 1.0
    for scale in _SCALES:
        if source_unit in scale and target_unit in scale:
            return scale[source_unit] / scale[target_unit]
    return None
