# The launcher of the Flex Template. Build it in the folder that holds fleetc.jar.
# BASE is Google's java17-template-launcher-base, or your mirror of it.
ARG BASE
FROM ${BASE}

COPY fleetc.jar /template/fleetc.jar

ENV FLEX_TEMPLATE_JAVA_CLASSPATH=/template/fleetc.jar
ENV FLEX_TEMPLATE_JAVA_MAIN_CLASS=dev.fleetc.cli.FlexTemplate
ENV LC_ALL=C.UTF-8
