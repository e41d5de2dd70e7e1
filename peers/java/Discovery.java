import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.utils.ZKPaths;
import org.apache.curator.x.discovery.ServiceDiscovery;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.curator.x.discovery.ServiceProvider;
import org.apache.curator.x.discovery.ServiceType;
import org.apache.curator.x.discovery.UriSpec;
import org.apache.curator.x.discovery.details.JsonInstanceSerializer;
import org.springframework.cloud.zookeeper.discovery.ZookeeperInstance;

/** {@link ServiceDiscovery} and {@link ServiceProvider}. A path is the base and then the service's name. */
final class Discovery {
    /** An application's own payload class. */
    static final class Details {
        public String zone;

        @Override
        public String toString() {
            return zone;
        }
    }

    /** One service, whose payloads are all of one class. */
    private static final class Service<T> {
        final String name;
        final ServiceDiscovery<T> discovery;
        final ServiceProvider<T> provider;
        final Function<Request, T> payload;

        Service(CuratorFramework client, Request request, Class<T> type, Function<Request, T> payload)
                throws Exception {
            ZKPaths.PathAndNode path = ZKPaths.getPathAndNode(request.path);
            boolean writesEnabled = Boolean.parseBoolean(request.word());
            this.name = path.getNode();
            this.payload = payload;
            discovery = ServiceDiscoveryBuilder.builder(type)
                    .client(client)
                    .basePath(path.getPath())
                    .serializer(new JsonInstanceSerializer<>(type, !writesEnabled))
                    .build();
            discovery.start();
            provider = discovery.serviceProviderBuilder().serviceName(name).build();
            provider.start();
        }

        Object run(Request request) throws Exception {
            switch (request.verb) {
                case "register" -> discovery.registerService(instance(request));
                case "update" -> discovery.updateService(instance(request));
                case "unregister" -> discovery.unregisterService(discovery.queryForInstance(name, request.word()));
                case "query" -> {
                    return sorted(discovery.queryForInstances(name), Discovery::describe);
                }
                case "provided" -> {
                    return sorted(provider.getAllInstances(), ServiceInstance::getId);
                }
                default -> request.unknown();
            }
            return null;
        }

        private ServiceInstance<T> instance(Request request) throws Exception {
            return ServiceInstance.<T>builder()
                    .name(name)
                    .address("127.0.0.1")
                    .uriSpec(new UriSpec("{scheme}://{address}:{port}"))
                    .id(request.word())
                    .port(request.number())
                    .serviceType(ServiceType.valueOf(request.word()))
                    .enabled(Boolean.parseBoolean(request.word()))
                    .payload(payload.apply(request))
                    .build();
        }
    }

    private final CuratorFramework client;
    private final Started<Service<?>> services = new Started<>();

    Discovery(CuratorFramework client) {
        this.client = client;
    }

    Object run(Request request) throws Exception {
        if (!request.verb.equals("start")) {
            return services.get(request.path).run(request);
        }
        services.add(request.path, switch (request.word()) {
            case "none" -> new Service<>(client, request, Void.class, unused -> null);
            case "any" -> new Service<>(client, request, Object.class, Request::text);
            case "details" -> new Service<>(client, request, Details.class, Discovery::details);
            case "spring" -> new Service<>(client, request, ZookeeperInstance.class, Discovery::spring);
            default -> throw new IllegalArgumentException("unknown kind of payload");
        });
        return null;
    }

    private static Details details(Request request) {
        Details details = new Details();
        details.zone = request.text();
        return details;
    }

    private static ZookeeperInstance spring(Request request) {
        ZookeeperInstance instance = new ZookeeperInstance();
        instance.id = "application-1";
        instance.name = ZKPaths.getNodeFromPath(request.path);
        instance.metadata = Map.of("instance_status", request.text());
        return instance;
    }

    private static String describe(ServiceInstance<?> instance) {
        return String.join(",", instance.getId(), instance.buildUriSpec(), instance.getServiceType().name(),
                String.valueOf(instance.isEnabled()), String.valueOf(instance.getPayload()));
    }

    private static <T> List<String> sorted(Collection<T> items, Function<T, String> text) {
        return items.stream().map(text).sorted().toList();
    }
}
