"""People pasted in from another photograph: `splice`."""
