<?xml version="1.0" encoding="UTF-8"?>
<assembly xmlns="http://maven.apache.org/ASSEMBLY/2.2.0">
  <id>archive</id>
  <!-- Nearly all of it is a jar, which is compressed already. -->
  <formats>
    <format>tar</format>
  </formats>
  <files>
    <file>
      <source>bin/fleetc</source>
      <outputDirectory>bin</outputDirectory>
      <fileMode>0755</fileMode>
    </file>
    <file>
      <source>${project.build.directory}/fleetc.jar</source>
      <outputDirectory>lib</outputDirectory>
    </file>
  </files>
  <fileSets>
    <fileSet>
      <directory>${notices}</directory>
      <outputDirectory>third-party</outputDirectory>
    </fileSet>
    <fileSet>
      <directory>..</directory>
      <outputDirectory>.</outputDirectory>
      <includes>
        <include>README.md</include>
        <include>docs/**</include>
        <include>examples/**</include>
        <include>runners-config/deploy/**</include>
      </includes>
      <excludes>
        <exclude>**/__pycache__/**</exclude>
      </excludes>
    </fileSet>
  </fileSets>
</assembly>
