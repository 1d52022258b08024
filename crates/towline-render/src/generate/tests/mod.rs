mod access;
mod cluster_hosts;
mod components;
mod default_probe;
mod traffic;
mod workloads;
