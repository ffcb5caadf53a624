"""Real machines: this one, a copy of a Linux file system, hwloc XML and Devicetree."""
