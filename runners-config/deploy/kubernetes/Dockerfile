# The launcher's image. Build it in the folder that holds fleetc.tar.
# BASE is any image with Java 17 and bash.
ARG BASE
FROM ${BASE}

ADD fleetc.tar /opt/
ENV PATH=/opt/fleetc/bin:$PATH
USER 1000
ENTRYPOINT ["fleetc"]
