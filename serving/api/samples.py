"""One small request, which /docs shows in the form of each route."""

TEXT = "I was billed twice"
LABELS = ["billing", "shipping"]
EXAMPLES = [
    {"text": "Please refund my last invoice", "label": "billing"},
    {"text": "My parcel is late", "label": "shipping"},
]
