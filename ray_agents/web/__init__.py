"""The open web: search back ends, and fetching pages safely."""
