<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.fleetc</groupId>
    <artifactId>fleetc</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>client-beam</artifactId>
  <description>A Beam transform that calls an artifact.</description>

  <dependencies>
    <dependency>
      <groupId>dev.fleetc</groupId>
      <artifactId>client</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.beam</groupId>
      <artifactId>beam-sdks-java-core</artifactId>
      <version>${beam.version}</version>
    </dependency>
  </dependencies>
</project>
