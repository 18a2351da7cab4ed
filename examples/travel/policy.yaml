# Where the trip planner keeps each piece of context, and for how long.
apps:
  - name: travel
    strict: true
    provider_storage: denied

    redaction:
      email: redact
      phone: redact

    sessions:
      ttl: 30d since last use
    artifacts:
      max_versions: 10

    categories:
      - name: conversation
        home: event
        match: {kind: [message, thought, media, summary]}
        retention: session
        deleted_by: session

      - name: tool_traffic
        home: event
        match: {kind: [tool_call, tool_result]}
        retention: session
        deleted_by: session

      - name: scratch
        home: state
        match: {key: "temp:*"}
        retention: invocation
        deleted_by: session

      # The topic keeps this trip's budget from becoming a lasting memory.
      - name: trip_budget
        description: What the traveller will spend on the trip being planned
        home: state
        match: {key: [budget, trip_budget], topic: trip_budget}
        retention: session
        deleted_by: session

      - name: trip_plan
        home: state
        match: {key: [destination, dates, "trip_*", "selected_*"]}
        retention: session
        deleted_by: session

      - name: traveller_profile
        home: state
        match: {key: ["user:home_city", "user:currency", "user:language"]}
        retention: user-managed
        deleted_by: session

      - name: hotel_preference
        description: Lasting likes and dislikes about hotels and rooms
        home: memory
        match: {topic: hotel_preference}
        retention: user-managed
        deleted_by: memory

      - name: past_conversation
        home: memory
        match: {kind: turn}
        retention: 90d
        deleted_by: memory

      - name: travel_document
        home: artifact
        match: {filename: ["passport*", "visa*"]}
        sensitive: true
        retention: 7d
        max_versions: 1
        deleted_by: artifact

      - name: comparison
        home: artifact
        match: {filename: "*-comparison.csv"}
        retention: session
        redaction: app
        deleted_by: session

      - name: itinerary
        home: artifact
        match: {filename: "itinerary*"}
        retention: user-managed
        deleted_by: artifact
