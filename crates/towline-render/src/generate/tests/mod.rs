mod access;
mod components;
mod default_probe;
mod traffic;
mod workloads;
