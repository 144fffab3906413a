#!/usr/bin/env bash
# The OCI CLI: a pager group takes only the critical alerts.
set -euo pipefail

# The only line that is specific to fanq. Without it, the CLI calls Oracle's cloud.
export OCI_CLI_ENDPOINT=${FANQ_URL:?}

export OCI_CLI_CONFIG_FILE=${OCI_CONFIG_FILE:?} OCI_CLI_PROFILE=DEFAULT OCI_CLI_AUTH=api_key
export SUPPRESS_LABEL_WARNING=True

# The id of a new resource is known only through its work request.
print_id=(--wait-for-state SUCCEEDED --query 'data.resources[0].identifier' --raw-output)

queue=$(oci queue queue-admin queue create "${print_id[@]}" \
    --compartment-id ocid1.compartment.oc1..example --display-name alerts \
    --capabilities '[{"type": "CONSUMER_GROUPS"}]')
group=$(oci queue queue-admin consumer-group create "${print_id[@]}" \
    --queue-id "$queue" --display-name pager --filter ':severity >= 3')

oci queue messages put-messages --queue-id "$queue" --messages '[
    {"content": "disk at 70%", "metadata": {"customProperties": {"severity": 1}}},
    {"content": "disk full", "metadata": {"customProperties": {"severity": 3}}}
]'

pager=(--queue-id "$queue" --consumer-group-id "$group")
received=$(oci queue messages get-messages "${pager[@]}" \
    --query "join(' ', data.messages[0].[receipt, content])" --raw-output)
read -r receipt content <<<"$received"
echo "pager: $content"
[[ $content == "disk full" ]]
oci queue messages delete-message "${pager[@]}" --message-receipt "$receipt" --force

waiting=$(oci queue messages get-stats --queue-id "$queue" --query 'data.queue."visible-messages"')
echo "waiting in the primary group: $waiting"
[[ $waiting == 2 ]]

oci queue queue-admin queue delete --queue-id "$queue" --force
