<?xml version="1.0" encoding="UTF-8"?>
<!-- Selecting a file that sets nothing keeps the node on Fast DDS's defaults. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="unused"><rtps/></participant>
</profiles>
