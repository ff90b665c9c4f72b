#!/usr/bin/env bash
# Builds the Flex Template, launches it once, or has Cloud Scheduler launch it every night.
#   deploy.sh template   needs JAR, BASE_IMAGE and IMAGE
#   deploy.sh launch     needs REPOSITORY, OUTPUT, TARGETS and ACCOUNT, the workers' service account
#   deploy.sh schedule   needs those, and SCHEDULER_ACCOUNT
# All need PROJECT, REGION and WORK, a gs:// folder for the template and Dataflow's own files.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
template=${WORK:?}/fleetc-template.json

template() {
  docker build --build-arg "BASE=${BASE_IMAGE:?}" -t "${IMAGE:?}" -f "$here/Dockerfile" "$(dirname "${JAR:?}")"
  docker push "$IMAGE"
  gcloud dataflow flex-template build "$template" --project "${PROJECT:?}" \
    --image "$IMAGE" --sdk-language JAVA --metadata-file "$here/metadata.json"
}

launch() {
  local run
  run=fleetc-$(date -u +%Y%m%d-%H%M%S)
  # A list of targets has commas, so ^~^ makes the tilde gcloud's separator.
  gcloud dataflow flex-template run "$run" --project "${PROJECT:?}" --region "${REGION:?}" \
    --template-file-gcs-location "$template" --temp-location "$WORK/temp" \
    --service-account-email "${ACCOUNT:?}" \
    --parameters "^~^repository=${REPOSITORY:?}~output=${OUTPUT:?}~targets=${TARGETS:?}~runId=$run"
}

# Dataflow refuses a job whose name is still running, so two nights never overlap.
schedule() {
  local body
  body=$(jq -n --arg template "$template" --arg temp "$WORK/temp" --arg account "${ACCOUNT:?}" \
    --arg repository "${REPOSITORY:?}" --arg output "${OUTPUT:?}" --arg targets "${TARGETS:?}" \
    '{launchParameter: {jobName: "fleetc-nightly", containerSpecGcsPath: $template,
      parameters: {repository: $repository, output: $output, targets: $targets},
      environment: {tempLocation: $temp, serviceAccountEmail: $account}}}')
  gcloud scheduler jobs create http fleetc-nightly --project "${PROJECT:?}" --location "${REGION:?}" \
    --schedule "0 2 * * *" --time-zone Etc/UTC --http-method POST \
    --uri "https://dataflow.googleapis.com/v1b3/projects/$PROJECT/locations/$REGION/flexTemplates:launch" \
    --oauth-service-account-email "${SCHEDULER_ACCOUNT:?}" \
    --headers Content-Type=application/json --message-body "$body"
}

case ${1:-} in
template | launch | schedule) "$1" ;;
*)
  echo "usage: deploy.sh template|launch|schedule" >&2
  exit 2
  ;;
esac
