<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.fleetc</groupId>
    <artifactId>fleetc</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>io</artifactId>
  <description>Importers, repository layouts, samples, the store and report writers.</description>

  <dependencies>
    <dependency>
      <groupId>dev.fleetc</groupId>
      <artifactId>compiler-core</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>
</project>
