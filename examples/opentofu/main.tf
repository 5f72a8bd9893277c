# Applies manifests, and fails unless an Operation that tracks them says Succeeded.
#
#   tofu apply -var namespace=shop -var manifests=app.yaml

terraform {
  required_version = ">= 1.9"
  required_providers {
    kubernetes = {
      source  = "registry.terraform.io/hashicorp/kubernetes"
      version = "~> 3.1"
    }
  }
}

# KUBE_CONFIG_PATH names the kubeconfig.
provider "kubernetes" {}

variable "namespace" {
  description = "The namespace of the objects and of the Operation."
  type        = string
}

variable "manifests" {
  description = "The path of a YAML stream of namespaced objects."
  type        = string
}

variable "fail_after_blocked_seconds" {
  description = "How long a blocker, such as a crash loop, may last."
  type        = number
  default     = 120
}

locals {
  objects = provider::kubernetes::manifest_decode_multi(file(var.manifests))
  spec = {
    # The server never gives a manifest or a patch back, which the provider calls an inconsistent result.
    # So the provider writes, and the Operation only tracks.
    changes = [
      for it in local.objects : { track = { apiVersion = it.apiVersion, kind = it.kind, name = it.metadata.name } }
    ]
    failAfterBlockedSeconds = var.fail_after_blocked_seconds
  }
  # A spec cannot be edited, so each has an Operation of its own.
  name = "tofu-${substr(sha256(jsonencode(local.spec)), 0, 12)}"
}

resource "kubernetes_manifest" "object" {
  for_each = { for it in local.objects : "${it.kind}/${it.metadata.name}" => it }
  manifest = merge(each.value, { metadata = merge(each.value.metadata, { namespace = var.namespace }) })
}

resource "kubernetes_manifest" "operation" {
  manifest = {
    apiVersion = "kube-operations.dev/v1"
    kind       = "Operation"
    metadata   = { name = local.name, namespace = var.namespace }
    spec       = local.spec
  }

  # A verdict is final, so each write needs a new Operation.
  depends_on = [kubernetes_manifest.object]
  lifecycle {
    replace_triggered_by = [kubernetes_manifest.object]
  }

  # Either verdict ends the wait, so that a failure does not take the whole timeout.
  wait {
    condition {
      type   = "Done"
      status = "True"
    }
  }

  timeouts {
    create = "30m"
  }
}

# The resource above holds no status.
data "kubernetes_resource" "verdict" {
  api_version = kubernetes_manifest.operation.manifest.apiVersion
  kind        = kubernetes_manifest.operation.manifest.kind
  metadata {
    name      = local.name
    namespace = var.namespace
  }

  lifecycle {
    postcondition {
      condition     = self.object.status.phase == "Succeeded"
      error_message = "operation/${local.name} ${self.object.status.phase}: ${self.object.status.message}"
    }
  }
}

output "phase" {
  description = "Succeeded. Whatever refers to it waits for that verdict."
  value       = data.kubernetes_resource.verdict.object.status.phase
}
