"""Creates invoices, for the profiler's tutorial. With the argument `fixed`, it follows the profiler's hints."""

import copy
import sys

IS_FIXED = "fixed" in sys.argv
TEMPLATE = {"seller": {"name": "Acme", "city": "Lyon"}, "terms": ["net 30"], "total": 0}


class Region:
    def tax(self, cents):
        return cents * self.percent // 100


def create_regions():
    if not IS_FIXED:
        return [type(f"Region{number}", (Region,), {"percent": number})() for number in range(20)]
    regions = [Region() for _ in range(20)]
    for number, region in enumerate(regions):
        region.percent = number
    return regions


def total_tax(regions, prices):
    total = 0
    for cents in prices:
        for region in regions:
            total += region.tax(cents)
    return total


def create_invoice(customer, regions, exempt_customers):
    invoice = dict(TEMPLATE) if IS_FIXED else copy.deepcopy(TEMPLATE)
    if customer not in exempt_customers:
        invoice["total"] = total_tax(regions, range(100, 1000, 100))
    return invoice


def main():
    regions = create_regions()
    customers = [f"customer{number}" for number in range(1000)]
    exempt_customers = set(customers[::2]) if IS_FIXED else customers[::2]
    total = 0
    for customer in customers * 300:
        total += create_invoice(customer, regions, exempt_customers)["total"]
    print(total)


main()
