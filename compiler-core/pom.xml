<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.fleetc</groupId>
    <artifactId>fleetc</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>compiler-core</artifactId>
  <description>The IR, its passes and interpreter, the quantizer, the code generator and the toolchain.</description>

  <dependencies>
    <dependency>
      <groupId>com.google.guava</groupId>
      <artifactId>guava</artifactId>
    </dependency>
    <dependency>
      <groupId>org.bytedeco</groupId>
      <artifactId>llvm</artifactId>
      <version>${llvm.version}</version>
    </dependency>
    <dependency>
      <groupId>org.bytedeco</groupId>
      <artifactId>llvm</artifactId>
      <version>${llvm.version}</version>
      <classifier>${native.platform}</classifier>
    </dependency>
    <dependency>
      <groupId>org.bytedeco</groupId>
      <artifactId>javacpp</artifactId>
      <version>${javacpp.version}</version>
      <classifier>${native.platform}</classifier>
    </dependency>
  </dependencies>
</project>
