# SPDX-License-Identifier: GPL-2.0-or-later
"""Many small objects, from JSON, some calls deep."""

import json


def make_orders(count: int) -> list[dict[str, object]]:
    return [{"id": i, "customer": f"customer {i % 997}", "items": [i, i + 1.5, str(i)]} for i in range(count)]


def count_by_customer(text: str) -> dict[str, int]:
    counts: dict[str, int] = {}
    for order in json.loads(text):
        counts[order["customer"]] = counts.get(order["customer"], 0) + len(order["items"])
    return counts


def main() -> None:
    for _ in range(12):
        count_by_customer(json.dumps(make_orders(40000)))


main()
