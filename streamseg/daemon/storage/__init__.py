"""Each source's folder of daily timelines."""
