mod access;
mod components;
mod traffic;
mod workloads;
