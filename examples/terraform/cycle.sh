#!/usr/bin/env bash
# Takes main.tf through apply, an empty second plan, an update and destroy.
set -euo pipefail
cd "$(dirname "$0")"

# The only line that is specific to fanq. Without it, or with a typo in it, the
# provider calls Oracle's cloud. The prefixed spellings would take precedence.
export CLIENT_HOST_OVERRIDES="oci_queue.QueueAdminClient=${FANQ_URL:?}"
unset TF_VAR_CLIENT_HOST_OVERRIDES OCI_CLIENT_HOST_OVERRIDES

export CHECKPOINT_DISABLE=1 TF_IN_AUTOMATION=1 TF_INPUT=0
terraform=${TERRAFORM:-tofu}

apply_and_expect_groups() {
    "$terraform" apply -auto-approve
    # Exits with 2 unless the plan is empty.
    "$terraform" plan -detailed-exitcode
    [[ $("$terraform" output -raw active_groups) == "$1" ]]
}

"$terraform" init
apply_and_expect_groups "Primary Consumer Group, europe, freight"

export TF_VAR_visibility_in_seconds=120
export TF_VAR_filters='{europe = ":region = \"eu\"  OR  :region = \"uk\"", everything = ""}'
apply_and_expect_groups "Primary Consumer Group, europe, everything"

"$terraform" destroy -auto-approve
