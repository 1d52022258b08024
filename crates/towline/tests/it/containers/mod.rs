//! Tests that need real containers. They run on the cluster that `TOWLINE_TEST_KUBECONFIG` names, and are ignored
//! without it. `TOWLINE_TEST_IMAGE` names a BusyBox image that the node can get.

mod cases;
mod compose;
mod stage;
mod terminal;
mod verdict;
