mod detectors;
mod fuzz;
mod json;
mod keyring;
mod samples;
