# A queue and its consumer groups, with Oracle's provider. cycle.sh points it at fanq.

terraform {
  required_providers {
    oci = {
      source  = "oracle/oci"
      version = ">= 8.3.0"
    }
  }
}

variable "private_key_path" {
  type = string
}

variable "visibility_in_seconds" {
  type    = number
  default = 30
}

variable "filters" {
  description = "Each consumer group's filter, by the group's name"
  type        = map(string)
  default = {
    europe  = ":region = \"eu\""
    freight = ":kilograms > 30"
  }
}

provider "oci" {
  auth             = "ApiKey"
  tenancy_ocid     = "ocid1.tenancy.oc1..example"
  user_ocid        = "ocid1.user.oc1..example"
  fingerprint      = "00:00:00:00:00:00:00:00:00:00:00:00:00:00:00:00"
  private_key_path = var.private_key_path
  region           = "us-ashburn-1"
}

resource "oci_queue_queue" "shipments" {
  compartment_id                   = "ocid1.compartment.oc1..example"
  display_name                     = "shipments"
  visibility_in_seconds            = var.visibility_in_seconds
  dead_letter_queue_delivery_count = 5
  freeform_tags                    = { owner = "logistics" }

  capabilities {
    type = "CONSUMER_GROUPS"
  }
}

resource "oci_queue_consumer_group" "team" {
  for_each = var.filters

  queue_id              = oci_queue_queue.shipments.id
  display_name          = each.key
  consumer_group_filter = each.value
}

data "oci_queue_consumer_groups" "active" {
  queue_id   = oci_queue_queue.shipments.id
  state      = "ACTIVE"
  depends_on = [oci_queue_consumer_group.team]
}

output "active_groups" {
  value = join(", ", sort(data.oci_queue_consumer_groups.active.consumer_group_collection[0].items[*].display_name))
}
