//! A real Kubernetes control plane on loopback, with a simulated node.
