//! Processes of the run that use a GPU out of the launcher's sight.
