<?xml version="1.0" encoding="UTF-8"?>
<!-- Apicurio's converters. Each profile becomes one folder of jars in the cache. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>walpost</groupId>
  <artifactId>converters</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <!-- Apicurio's POMs name this repository too. Nothing is taken from it. -->
  <repositories>
    <repository>
      <id>jgit-repository</id>
      <url>file:///nonexistent</url>
      <releases><enabled>false</enabled></releases>
      <snapshots><enabled>false</enabled></snapshots>
    </repository>
  </repositories>

  <profiles>
    <profile>
      <id>apicurio2</id>
      <dependencies>
        <dependency>
          <groupId>io.apicurio</groupId>
          <artifactId>apicurio-registry-utils-converter</artifactId>
          <version>2.6.13.Final</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>apicurio3</id>
      <!-- These three are not published at the converter's own version. -->
      <dependencyManagement>
        <dependencies>
          <dependency>
            <groupId>io.apicurio</groupId>
            <artifactId>apicurio-registry-avro-serde-kafka</artifactId>
            <version>3.1.7</version>
          </dependency>
          <dependency>
            <groupId>io.apicurio</groupId>
            <artifactId>apicurio-registry-jsonschema-serde-kafka</artifactId>
            <version>3.1.7</version>
          </dependency>
          <dependency>
            <groupId>io.apicurio</groupId>
            <artifactId>apicurio-registry-schema-resolver</artifactId>
            <version>3.1.7</version>
          </dependency>
        </dependencies>
      </dependencyManagement>
      <dependencies>
        <dependency>
          <groupId>io.apicurio</groupId>
          <artifactId>apicurio-registry-utils-converter</artifactId>
          <version>3.2.5</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
