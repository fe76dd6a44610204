"""What the decision log holds: decisions, and the outcomes, receipts and events on them."""
