package org.springframework.cloud.zookeeper.discovery;

import java.util.Map;

/** Stands in for Spring Cloud's payload: the same class name and the same three properties. */
public final class ZookeeperInstance {
    public String id;
    public String name;
    public Map<String, String> metadata;

    @Override
    public String toString() {
        return name + "/" + id + "/" + metadata.get("instance_status");
    }
}
