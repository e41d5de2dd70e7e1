import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;

/** The recipes of one kind that are running, by path. */
final class Started<T> {
    private final Map<String, T> byPath = new HashMap<>();

    T add(String path, T recipe) {
        if (byPath.putIfAbsent(path, recipe) != null) {
            throw new IllegalStateException("already started: " + path);
        }
        return recipe;
    }

    T get(String path) {
        T recipe = byPath.get(path);
        if (recipe == null) {
            throw new IllegalStateException("not started: " + path);
        }
        return recipe;
    }

    T getOrStart(String path, Callable<T> start) throws Exception {
        return byPath.containsKey(path) ? get(path) : add(path, start.call());
    }

    T remove(String path) {
        T recipe = get(path);
        byPath.remove(path);
        return recipe;
    }
}
