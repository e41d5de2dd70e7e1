import static java.nio.charset.StandardCharsets.UTF_8;

/** One line of input: a family, a verb, a path, and arguments that are read from left to right. */
final class Request {
    final String family;
    final String verb;
    final String path;
    private String rest;

    Request(String line) {
        rest = line;
        family = word();
        verb = word();
        path = word();
    }

    String word() {
        if (rest.isEmpty()) {
            throw new IllegalArgumentException("too few arguments");
        }
        String[] parts = rest.split(" ", 2);
        rest = parts.length == 2 ? parts[1] : "";
        return parts[0];
    }

    int number() {
        return Integer.parseInt(word());
    }

    /** The rest of the line, spaces included. */
    String text() {
        return rest;
    }

    byte[] data() {
        return rest.getBytes(UTF_8);
    }

    Object unknown() {
        throw new IllegalArgumentException("unknown command: " + family + " " + verb);
    }
}
