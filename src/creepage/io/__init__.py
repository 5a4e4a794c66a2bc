"""Files to recordings, tables, profiles and calibrations."""
