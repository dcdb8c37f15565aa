//! Work that matches no call, and what the report and the gate make of it.
