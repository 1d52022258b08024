//! Tests that drive the real binary against a real API server. They share one binary, and so one sandbox.

#![cfg(unix)]
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

mod harness;
mod manifests;

mod canary;
mod charts;
mod checks;
mod ci;
mod compose;
mod containers;
mod controllers;
mod deliver;
mod description;
mod differential;
mod done;
mod examples;
mod exclusive;
mod export;
mod fleets;
mod gateway;
mod hazards;
mod histories;
mod images;
mod import;
mod kubeconfig;
mod kustomize;
mod layers;
mod library;
mod like_kubectl;
mod manual;
mod operate;
mod recovery;
mod review;
mod sandbox;
mod screens;
mod sharing;
mod sops;
mod trust;
mod writers;
