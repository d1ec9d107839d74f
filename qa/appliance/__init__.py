"""Operating the appliance: its audit log and its metrics."""
