"""Activity classification and event detection."""
