# The image that agents' code runs in: Python and its standard library, and nothing of this project.
#
#     docker build --tag stillme-sandbox:1 stillme/sandbox
#
# tools/setup_sandbox.sh builds it without an image registry.
ARG BASE=debian:12-slim
FROM $BASE
RUN test -x /usr/bin/python3 || { \
        apt-get update \
        && apt-get install --yes --no-install-recommends python3 \
        && rm -rf /var/lib/apt/lists; }
RUN install --directory --mode 1777 /home /world
USER 65534:65534
